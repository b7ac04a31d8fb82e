"""Did the treatment cause this outcome? The tightest bounds that data and a diagram allow."""
