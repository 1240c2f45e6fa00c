"""Where a run's metrics go: CSV files, TensorBoard and the terminal."""
