from dataclasses import replace

from beamvis.survey.fingerprints import fingerprints


def test_a_run_recognises_its_captures_without_their_frames(drawn_run, drawn_survey):
    known, cameras = set(drawn_run.site.trained_on), drawn_run.site.cameras
    for capture in drawn_survey.captures:
        assert known & fingerprints(drawn_survey, replace(capture, images={}), cameras)
