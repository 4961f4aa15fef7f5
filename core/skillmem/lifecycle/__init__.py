"""Evidence, strength and fading."""
