"""From a task to an answer: solving, fitting samples, confidence intervals and conflicts."""
