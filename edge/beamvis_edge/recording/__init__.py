"""Recording a survey with the daemon's cameras and agents."""
