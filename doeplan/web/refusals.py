"""Refusals that have an HTTP status of their own."""

from http import HTTPStatus
from typing import Any

from studyspec.errors import DoeplanError


class Refusal(Exception):
    """`details` join the message in the JSON answer."""

    def __init__(self, status: HTTPStatus, message: str, **details: Any) -> None:
        super().__init__(status, message)
        self.status, self.message, self.details = status, message, details

    @classmethod
    def of(cls, error: BaseException) -> "Refusal":
        if isinstance(error, Refusal):
            return error
        if isinstance(error, DoeplanError):
            problems = [{"place": problem.place, "message": problem.message} for problem in error.problems[:1000]]
            return cls(HTTPStatus.UNPROCESSABLE_ENTITY, str(error), summary=error.summary, problems=problems)
        return cls(
            HTTPStatus.FAILED_DEPENDENCY,
            f"doeplan could not finish this ({type(error).__name__}: {error!s:.200}). Nothing was changed. "
            "Try again; if it fails again, the window where doeplan serve runs has the details.",
        )

    def to_dict(self) -> dict[str, Any]:
        return {"message": self.message, **self.details}
