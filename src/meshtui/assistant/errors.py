"""The ways in which a question can go unanswered."""

from meshtui.errors import MeshError


class ModelError(MeshError):
    """The model did not answer. The conversation is kept, and can go on."""

    def __init__(self, message: str, *, is_about_the_question: bool = False) -> None:
        super().__init__(message)
        self.is_about_the_question = is_about_the_question
        """False where any other question would fail too, as with a refused key."""


class NoToolCallingError(ModelError):
    """The model's server has refused a request because it offered tools."""
