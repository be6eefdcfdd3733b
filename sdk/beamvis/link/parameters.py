"""Every constant of a link's filter and rule. They describe people, stations and maps in general.

What depends on a radio or a site is measured from its survey, and comes from the manifest.
"""

import numpy as np

# The rule.
PRICE_DB = 0.016  # At this price of one measurement, a probe is bought if it spares 1 dB once in 60 times.
SLIGHT_DB, SLIGHT_WEIGHT = 0.5, 0.3  # The first half dB of a loss seldom changes the rate, so it counts less.
WORST_DB = 8.0  # A greater loss counts as this, or one rare case would outweigh all the others.
HYSTERESIS_DB = 0.03  # The pair in use is credited with this, so that sampling does not make the beam flap.
SWEEP_LOSS = 0.1  # A sweep errs among near beams, and so loses about this share of the radio's noise.
UNWATCHED_DB = 0.8  # With no readings a decline costs this much more, since its sweep settles nothing.
ROUNDS = (15.0, 2), (1.0, 2), (1.0, 4)
"""For each round of probes, a factor for their price and the most that it adds. The first round is dearer,
since a reading of the pair in use is free, and usually settles the matter."""
EXPLORE_EVERY = 12  # In one of so many exchanges a poor pair is probed, in case a new path has appeared.
DETOUR_S = 0.3  # While a blockage is foreseen its detour is probed this often, since that may be blocked too.
RETURN_S = 0.09  # A lost link tries the cameras' pair this often, since a fade ends in about that time.
SCENARIOS = 192  # With so many samples of a belief, a case with a chance of 1 in 200 is usually among them.
CONTENDERS = 16  # Only so many pairs are weighed: those that are the best in the most scenarios.

# Times.
STEP_S = 0.025  # The Markov chains of fades and turns take steps of this length.
MOMENT_S = 0.02  # Readings this close together are of one channel, since a fade takes longer to come.
WATCHED_S = 1.0  # For this long after a probe or a signal, more of them are expected.
FIRST_STEP_S = 2.0  # A new filter allows for all that can happen in this time.

# Audits.
FIRST_AUDIT_S = 0.5  # A radio that reports a signal and has never swept is asked to after this long.
AUDIT_S = 5.0  # A bundle without SNR cannot judge a reading, so its link sweeps this often.
UNHEARD_S = 0.2  # A radio with no signal shows a blockage only by its choice, so it is asked this often.
SURPRISE_DB = 6.0  # Not even a sidelobe is read this far above the map, unless there is a new path.
WEAK_DB, WEAK_S, EXPLAINED_S = 6.0, 1.0, 3.0
"""A passer-by weakens a link for under a second, so a longer fall may be a change in the room. If the camera
shows somebody in the way, the longer time applies."""

# Readings.
UNKNOWN_NOISE_DB = 1.0  # Until the bundle or the readings show a radio's noise, it is that of the worst.
LEAST_NOISE_DB = 0.15  # No radio reads a level more exactly than this.
NOISE_SAMPLES = 63  # The median of so many differences between successive readings gives the noise to 15%.
SUCCESSIVE_S = 0.25  # Readings that are further apart differ by the station's movement too.
LOST_BELOW_DB = 25.0  # If the bundle does not say, a sample is lost this far below the usual best.
WEIGHED_READINGS = 8  # The strongest of a sweep show its paths. The rest only teach the beams of no map.
CHOICE_SOFTNESS = 0.7  # A softmax with this share of the noise as its temperature chooses as a radio does.
ODD_CHOICE, LOST_CHOICE = 0.002, 0.3  # A map cannot explain this share of choices, nor a lobe the second.

# The errors of a map are standard deviations, and each lasts for a time constant.
GAIN_DB, SIGNAL_GAIN_DB, GAIN_S = 4.0, 10.0, 3000.0  # A radio warms up slowly, and a signal has any scale.
POSITION_S = 0.2  # A track takes this long to catch up with a swerve.
LEAST_BEAM_DB, LEAST_LEVEL_DB = 0.15, 0.2  # A map is worse between the survey's captures than at them.
MAP_S = 0.5  # In this time a walker reaches a place where the map's error is another.
WEAK_PATH_ERROR = 0.03  # A path's error grows by this for each dB by which it is below the strongest.
DEPTH_ERROR, WINNERS_DEPTH_ERROR = 0.1, 0.4  # A reading's grows by this for each dB down a path's sidelobes.
LOGITS_BEAM_DB, LOGITS_LEVEL_DB = 0.5, 2.0  # Logits show the best beams fairly well, and no level at all.
LOGIT_DB = 0.5, 0.03  # A pair that is g logits below the best is taken to be 0.5 g + 0.03 g² dB below it.

# No map has the beams of a station that has turned without a pattern, or those of a changed room.
UNMAPPED_DB, UNMAPPED_ERROR_DB = -11.0, 6.0  # Such a beam is anywhere from its peak to its sidelobes.
UNMAPPED_S = 2.0  # What a reading shows of it holds for about this long.
UNMAPPED_LEVEL_DB = 2.0  # The level of its path is near the usual one, since the distance is the same.
UNMAPPED_PATH_DB = -9.0  # A reflection that no map shows is about this far below the strongest path.
LOBE_SOFTNESS_DB = 1.0  # A place at which a beam is this far below the best counts 1/e as much for its lobe.
UNKNOWN_LOBE_WEIGHT = 0.1  # A profile of which nothing is known counts as this share of a surveyed place.
LOBE_ERROR_DB, WINNERS_LOBE_DB, LOGITS_LOBE_DB = 0.3, 2.5, 4.0  # Only sweeps show a lobe's shape well.
LOBE_S = 0.5  # A moving station's lobe slides by a beam in about this time.

# Fades. A person takes about 0.15 s to cover a path, and half a second to cross it.
FADES_DB = np.array([0, 0.5, *range(1, 21), 22, 25, 29], np.float32)
CLEAR_S, FORESEEN_S = 2.0, 0.15  # A busy path stays clear for this long; or the second, if somebody is near.
FADE_PACE_DB, FADE_PACE_PER_DB = 0.45, 0.1  # In each step a fade wanders by this, and by more as it deepens.
SUDDEN_SHARE = 0.05  # This share of fades come at once, with any depth, as when an arm is raised.
FADE_DECAY = 0.97  # It keeps this share of its depth in each step, and so lasts for about a second.

# Turning.
HEADINGS = 120  # Each of these cells round the circle is about a tenth of a station's beam.
TURN_RATES_DEG_S = np.array([0, 0, -12, 12, -40, 40, -110, 110])  # The first two are a rest and a pause.
REST_S, PAUSE_S, TURN_S = 60.0, 5.0, 0.7  # A rest, a pause and one rate of turning last for these times.
TURN_CHANGE_DEG_S = 30.0  # A new rate is usually this near to the last.
SURE, RESTLESS_S = 0.95, 10.0  # A turn or a wrong map that was so sure is likely to recur in this time.
JERK_S = 500.0  # A turn that is too quick to follow comes once in this time.
TOLD_S = 0.5  # A told heading is carried forward for this long, which is several reports of any odometry.
TOLD_ERROR_DEG, DRIFT_DEG = 2.0, 2.0  # A told heading errs by this, and its zero wanders so in a second.
TOLD_TURN_DEG = 6.0  # A told heading that has changed by three times its error shows a turn.
PATTERN_ERROR_DB = 0.4  # A pattern is this much poorer than the map at the surveyed heading.

# The bank of filters.
LOST_SHARE, LOST_S = 0.005, 3.0  # No map is right for this share of the time, and for so long on end.
UNSURE_SHARE = 0.1  # At the rim of the survey, or after a wrong map, the share is this.
RELAPSE_CLEAR_S = 60.0  # Without SNR a wrong map passes for a fade, so after one, fades count as this rare.
FORGET_S = 0.3  # Once readings have stopped, the cameras are believed again within this time.
ALONE_S, CROWD_S = 0.05, 20.0  # The readings' choice of a track lasts for this long, alone or in a crowd.
RESTART_RATIO = 0.01  # A filter that one moment makes this much less likely has gone wrong, and starts anew.
YOUNG_S = 0.3  # A younger filter is spared that, since it has yet to find the gain and the heading.
LEAST_WEIGHT = 1e-7  # A hypothesis that is less likely than this gets no filter.
LEAST_FLEET_WEIGHT = 1e-3  # In a fleet the limit is this, or every link would weigh all.
GATED_PLACEMENTS = 2  # A link that has lost its station in a fleet tries so many others in each moment.
NEGLIGIBLE = 0.002  # A filter that is less likely than this cannot change a decision, and gets no scenarios.
DETOUR_DB = 3.0  # A pair this far behind the best, with nobody in the way, is on another path.
USEFUL_PATH_DB = 20.0  # A path that is further below the strongest carries too little to be a detour.
