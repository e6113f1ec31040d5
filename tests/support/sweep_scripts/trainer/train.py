"""Trains a tiny BERT with Hugging Face's Trainer, whose arguments come from the command line."""

import torch
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    HfArgumentParser,
    Trainer,
    TrainingArguments,
    set_seed,
)

(arguments,) = HfArgumentParser(TrainingArguments).parse_args_into_dataclasses()
set_seed(0)
rows = [{"input_ids": ids, "labels": ids[0] % 2} for ids in torch.randint(10, (192, 4))]
sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
model = BertForSequenceClassification(BertConfig(vocab_size=10, **sizes))
trainer = Trainer(model=model, args=arguments, train_dataset=rows[:160], eval_dataset=rows[160:])
trainer.train()
trainer.save_model()
