"""The rules for a class of data."""

from pydantic import BaseModel


class DataClass(BaseModel):
    min_group: int = 5
    real_retries: int = 0
    allow_typed_labels: bool = True
