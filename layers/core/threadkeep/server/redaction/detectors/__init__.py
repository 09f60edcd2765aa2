"""The detectors, one module per subject. `registry` lists them all."""
