"""Fair clustering for scikit-learn."""

__version__ = "0.2.0"
