"""The same job over many files, on one machine or many."""

from gazecast.batch.folder import Summary, predict_folder
from gazecast.batch.jobs import Outcome

__all__ = ["Outcome", "Summary", "predict_folder"]
