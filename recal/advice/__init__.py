"""Whether to recalibrate a given model, and how much data that would take."""
