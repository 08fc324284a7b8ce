from tests.assistant.fixtures import model

__all__ = ["model"]
