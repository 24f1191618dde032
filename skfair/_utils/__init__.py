"""Private scikit-learn names, threads, random state and pickling."""
