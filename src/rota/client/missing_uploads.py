"""Answers a server that asks for the code, inputs and env files which a job names."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rota.client.code import Code
from rota.client.draft import Draft
from rota.client.inputs import Input, read_env_file
from rota.client.transport import Transport


class Supplier:
    """Gives a digest when the server first asks for a folder, and uploads the folder when it asks again."""

    def __init__(self, transport: Transport, drafts: Sequence[Draft]) -> None:
        self._transport, self._drafts = transport, drafts
        self._code: dict[tuple[Path, frozenset[Path]], Code] = {}
        self._inputs: dict[tuple[Path, frozenset[Path]], Input] = {}
        self._env_files: dict[Path, dict[str, str]] = {}

    def supply_folder(self, draft: Draft) -> None:
        """Supplies a folder or zip that is the whole job, after checking that it is one."""
        code = self._code_for(draft, {"path": ".", "where": draft.request["filename"]})
        with code.as_a_job() as folder:
            folder.read_meta()
        self._give_code(draft, ".", code, code.digest() or code.upload(self._transport))

    def supply(self, wanted: Mapping[str, Any]) -> None:
        # Mistakes that are quick to find come first, before anything is hashed or sent.
        for item in wanted.get("env_files", ()):
            draft = self._drafts[item["position"]]
            if (path := draft.path_of(item["path"])) not in self._env_files:
                self._env_files[path] = read_env_file(path, item["where"])
            draft.request.setdefault("env_files", {})[item["path"]] = self._env_files[path]
        inputs = [(item, self._input_for(item)) for item in wanted.get("inputs", ())]
        self._supply_code(wanted["missing"])
        self._supply_inputs(inputs)

    def _supply_code(self, missing: Sequence[Mapping[str, Any]]) -> None:
        digests: dict[Code, str] = {}
        for item in missing:
            draft = self._drafts[item["position"]]
            if (code := self._code_for(draft, item)) not in digests:
                was_named = item["path"] in draft.request.get("codes", ())
                digests[code] = (None if was_named else code.digest()) or code.upload(self._transport)
            self._give_code(draft, item["path"], code, digests[code])

    def _supply_inputs(self, wanted: Sequence[tuple[Mapping[str, Any], Input]]) -> None:
        uploaded: set[Input] = set()
        for item, source in wanted:
            draft = self._drafts[item["position"]]
            given = draft.request.setdefault("inputs", {})
            if item["in_place"] and item["path"] not in given and self._transport.shares(source.path):
                given[item["path"]] = source.in_place()
            elif "tree" not in given.get(item["path"], ()):
                given[item["path"]] = source.by_content()
                draft.warnings += source.warnings
            elif source not in uploaded:
                source.upload(self._transport)
                uploaded.add(source)

    def _code_for(self, draft: Draft, item: Mapping[str, Any]) -> Code:
        path = draft.code_path(item["path"])
        left_out = draft.left_out_of(path, item.get("left_out", ()), item.get("places", ()))
        if (path, left_out) not in self._code:
            code = self._code[path, left_out] = Code(path, item["where"], self._transport.home.path, left_out)
            draft.warnings += code.warnings
        return self._code[path, left_out]

    def _input_for(self, item: Mapping[str, Any]) -> Input:
        draft = self._drafts[item["position"]]
        path = draft.path_of(item["path"])
        env_files = [*draft.request.get("env_files", ()), *item.get("private", ())]
        private = frozenset(map(draft.path_of, env_files))
        if (path, private) not in self._inputs:
            self._inputs[path, private] = Input(path, item["where"], self._transport.home, private)
        return self._inputs[path, private]

    def _give_code(self, draft: Draft, written: str, code: Code, digest: str) -> None:
        draft.request.setdefault("codes", {})[written] = digest
        draft.code_folders[written] = code.path
