"""What was made elsewhere: data sets, boxes and codebooks for a survey, and trained models for a run."""
