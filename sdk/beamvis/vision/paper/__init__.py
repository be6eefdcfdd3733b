"""The published pipeline: a crop classifier, a bit map of its best crops, and a classifier of bit maps."""
