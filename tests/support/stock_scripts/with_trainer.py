"""Trains a tiny BERT with Hugging Face's Trainer, and goes on from ./out if that has a checkpoint."""

import argparse
import os
import time

import torch
from transformers import (
    BertConfig,
    BertForSequenceClassification,
    Trainer,
    TrainerCallback,
    TrainingArguments,
)
from transformers.trainer_utils import get_last_checkpoint

parser = argparse.ArgumentParser()
parser.add_argument("--lr", type=float)
options = parser.parse_args()


class Progress(TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        print(f"step {state.global_step} done")
        time.sleep(0.1)


torch.manual_seed(0)
rows = [{"input_ids": ids, "labels": ids[0] % 2} for ids in torch.randint(50, (256, 8))]
sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
trainer = Trainer(
    model=BertForSequenceClassification(BertConfig(vocab_size=50, **sizes)),
    args=TrainingArguments(
        output_dir="./out",
        learning_rate=options.lr,
        max_steps=150,
        save_steps=10,
        save_total_limit=2,
        use_cpu=True,
        disable_tqdm=True,
        report_to=[],
    ),
    train_dataset=rows,
    callbacks=[Progress()],
)
trainer.train(resume_from_checkpoint=get_last_checkpoint("./out") if os.path.isdir("./out") else None)
trainer.save_model()
