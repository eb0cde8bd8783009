"""Put a function in the place of the activations of any model."""
