"""The detector contract, the model folder and the detectors themselves."""
