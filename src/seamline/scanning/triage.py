"""The second stage: one conversation a finding, in which the model may look around the tree."""

import json
from dataclasses import dataclass, replace
from functools import partial

from seamline.lines import split_lines
from seamline.llm import PromptTooLong, Reply
from seamline.packing.frames import Frame, escape_tags
from seamline.records import Chunk
from seamline.scanning.asking import Asker
from seamline.scanning.findings import Finding, read_verdict
from seamline.scanning.prompts import LAST_CALL, triage_messages
from seamline.scanning.tools import TOOLS, run_tool
from seamline.scanning.tree import Tree

MOST_ROUNDS, MOST_CALLS_A_ROUND = 10, 8
_REPLY_CHARACTERS = 8000
# For a model whose context cannot hold the whole chunk and full replies.
_BRIEF_REPLY_CHARACTERS, _BRIEF_ROUNDS, _LINES_AROUND = 1000, 3, 15


@dataclass(frozen=True)
class Triager:
    asker: Asker
    tree: Tree
    frame: Frame
    task: str
    brief: str

    def __call__(self, finding: Finding) -> Finding:
        """The finding with its verdict. Raises LLMError if there is none to be had."""
        assert finding.chunk
        try:
            return self._converse(finding, finding.chunk, MOST_ROUNDS, _REPLY_CHARACTERS)
        except PromptTooLong:
            near = _around(finding.chunk, finding.start_line)
            return self._converse(finding, near, _BRIEF_ROUNDS, _BRIEF_REPLY_CHARACTERS)

    def _converse(self, finding: Finding, chunk: Chunk, rounds: int, limit: int) -> Finding:
        told = escape_tags(json.dumps(finding.record(), ensure_ascii=False))
        code = self.frame.pack([self.frame.block(chunk)])
        messages = triage_messages(self.task, self.brief, told, code)
        for _ in range(rounds):
            turn, _ = self.asker.ask(messages, partial(_calls_or_verdict, finding), tools=TOOLS)
            if isinstance(turn, Finding):
                return turn
            turn = replace(turn, tool_calls=turn.tool_calls[:MOST_CALLS_A_ROUND])
            messages.append(turn.message())
            for call in turn.tool_calls:
                result = run_tool(self.tree, call, limit)
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        messages.append({"role": "user", "content": LAST_CALL})
        # The tools stay declared: some servers refuse a history of calls without them.
        return self.asker.ask(messages, lambda last: read_verdict(last.text, finding), tools=TOOLS)[
            0
        ]


def _calls_or_verdict(finding: Finding, reply: Reply) -> Reply | Finding:
    return reply if reply.tool_calls and not reply.truncated else read_verdict(reply.text, finding)


def _around(chunk: Chunk, line: int) -> Chunk:
    first = max(line - _LINES_AROUND, chunk.start_line)
    last = min(line + _LINES_AROUND, chunk.end_line)
    lines = split_lines(chunk.text)[first - chunk.start_line : last - chunk.start_line + 1]
    return replace(chunk, text="".join(lines), start_line=first, end_line=last, context="")
