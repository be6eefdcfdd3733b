from beamvis_edge.daemon.admission import Admission

LINKS = list("abcdefghij")
PROMPT_S, LATE_S = 0.001, 0.05


def served(waits_s):
    """How many links are served after each half second, in which readings wait for so long."""
    admission, counts = Admission(LINKS), []
    admission.review(0)
    for half, wait_s in enumerate(waits_s):
        for tenth in range(1, 11):
            admission.hear_wait(wait_s, (half + tenth / 10) / 2)
        counts.append(sum(map(admission.admits, LINKS)))
    return counts


def test_a_burst_of_work_sheds_no_link():
    assert served([LATE_S, PROMPT_S, LATE_S, PROMPT_S]) == [10, 10, 10, 10]


def test_a_lasting_overload_sheds_links_until_it_ends_but_never_the_first(caplog):
    assert served([LATE_S] * 3 + [PROMPT_S]) == [10, 7, 5, 5]
    assert "not steering h, i, j" in caplog.text
    assert served([LATE_S] * 12)[-1] == 1


def test_links_come_back_one_at_a_time_after_a_pause():
    assert served([LATE_S] * 2 + [PROMPT_S] * 24)[-6:] == [7, 7, 8, 9, 10, 10]
