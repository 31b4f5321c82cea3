"""The fitter, the strategies that feed it seams, and the hierarchy."""
