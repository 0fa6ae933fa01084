"""Sends events to a webhook or an MQTT broker, at least once, by way of a spool on disk."""
