"""What `analyze` returns. Each form of it is written by the `hlofuse` program when it is asked for."""

import html
import json
import os
import shutil
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ._programs import Error, printable, run

TracePath = str | os.PathLike[str]

_PAGE_HEIGHT_PX = 760


class Input:
    """A dump folder, or a private copy of a module, which later edits to the user's file do not reach."""

    def __init__(self, name: str, content: bytes | None = None, *, is_compiled: bool = False) -> None:
        self.name, self.is_compiled = name, is_compiled
        self.path = os.path.abspath(name)
        if content is not None:
            folder = tempfile.mkdtemp(prefix="hlofuse-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            self.path = os.path.join(folder, "module.hlo")
            Path(self.path).write_bytes(content)


class Answer:
    """An answer as text, by `str()`, and as JSON, by `to_dict()`."""

    def __init__(
        self,
        command: str,
        inputs: Sequence[Input],
        options: Sequence[str],
        asked: Sequence[str] = (),
        notes: Sequence[str] = (),
    ) -> None:
        self._command, self._inputs, self._options, self._asked, self._notes = command, inputs, options, asked, notes
        self._json = self._written_as("json")  # At once, so that bad input is raised where it was given.

    def _written_as(self, form: str) -> str:
        # A compiled module that has only library calls and custom fusions would be taken for an unfused one.
        stage = ["--stage=optimized"] if all(each.is_compiled for each in self._inputs) else []
        paths = [each.path for each in self._inputs]
        try:
            return run("hlofuse", self._command, f"--format={form}", *stage, *self._options, "--", *paths, *self._asked)
        except Error as error:
            message = str(error)
            for each in self._inputs:
                message = message.replace(each.path, printable(each.name))
            raise Error(message) from None

    def to_dict(self) -> dict[str, Any]:
        found: dict[str, Any] = json.loads(self._json)
        if self._notes:
            found["notes"] = [*self._notes, *found["notes"]]
        return found

    def __str__(self) -> str:
        return "".join(f"Note     {printable(each)}\n" for each in self._notes) + self._written_as("text").rstrip("\n")

    def __repr__(self) -> str:
        return str(self)


class Report(Answer):
    """Where a step's time and memory go, and what looks wrong. A notebook shows it as a page."""

    def __init__(
        self, module: Input, options: Sequence[str], notes: Sequence[str] = (), profile: TracePath | None = None
    ) -> None:
        self._module_options = options  # `why` and `diff` take no profile.
        measured = [] if profile is None else [f"--profile={os.path.abspath(profile)}"]
        super().__init__("analyze", [module], [*options, *measured], notes=notes)

    def with_profile(self, profile: TracePath) -> "Report":
        """The same report with measured times, from the folder that `jax.profiler.trace` wrote or a trace in it."""
        return Report(self._inputs[0], self._module_options, self._notes, profile)

    def why(self, a: str, b: str) -> Answer:
        """Why two instructions, kernels or `FILE:LINE`s do or do not share a kernel."""
        return Answer("why", self._inputs, self._module_options, asked=[a, b])

    def diff(self, other: "Report") -> Answer:
        """What changed from this module to the other, both priced on this report's device."""
        return Answer("diff", [*self._inputs, *other._inputs], self._module_options)

    def to_html(self) -> str:
        """A whole page, which works offline."""
        notes = "".join(f"<p>{html.escape(each)}</p>" for each in self._notes)
        return self._written_as("html").replace("</header>", f"{notes}</header>", 1)

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and script apart from the notebook's.
        style = f"width: 100%; height: {_PAGE_HEIGHT_PX}px; border: 0"
        page = html.escape(self.to_html())
        return f'<iframe title="hlofuse report" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'
