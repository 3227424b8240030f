"""The quantities that need the posterior, by simulated learning, for models that have no exact method."""
