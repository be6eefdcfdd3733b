"""Learning to warn of blockages, from a timed survey in which people walked through the link."""
