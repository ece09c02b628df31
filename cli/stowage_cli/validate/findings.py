"""What validation reports. The fields of a Finding are the keys of `-o json`."""

from dataclasses import dataclass, field

from stowage_cli.inputs.document import Document, InputError, format_path
from stowage_cli.inputs.problems import Problem, Severity


@dataclass(frozen=True)
class Finding:
    file: str
    line: int
    severity: Severity
    code: str
    message: str
    fix: str
    object: str | None = None
    field: str | None = None

    @classmethod
    def of(cls, document: Document, problem: Problem) -> "Finding":
        file, line = document.locate(problem.path)
        where = (document.title or None, format_path(problem.path) or None)
        return cls(file, line or 1, problem.severity, problem.code, problem.message, problem.fix, *where)

    @classmethod
    def unreadable(cls, error: InputError) -> "Finding":
        return cls(error.location.file, error.location.line or 1, "error", "unreadable", error.cause, error.fix)


@dataclass
class Report:
    files: int = 0
    objects: int = 0
    configurations: int = 0
    # Objects of kinds that have no bearing on placement.
    skipped: int = 0
    findings: list[Finding] = field(default_factory=list)

    def count(self, severity: Severity) -> int:
        return sum(finding.severity == severity for finding in self.findings)
