"""The M-ICL paper's experiments, on any tasks that share two labels. `run.run_experiments` is the way in."""
