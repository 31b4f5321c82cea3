"""The fitter, the strategies that feed it seams, and the hierarchy."""

# Raise it in a release that moves any cut: indexes made before then refresh themselves.
CHUNKING_VERSION = 1
