"""The experiments: cohorts, partitions and maps in, tidy frames out."""
