"""A review's table as CSV, a workbook, a page and a summary for the terminal."""

from lockedroom.reviews.reports.files import write_outputs
from lockedroom.reviews.reports.summary import show_review

__all__ = ["show_review", "write_outputs"]
