"""Radios for agents in other processes, which name them as `fake_radios:Class`."""

import threading

from beamvis_edge.radios.replay import ReplayRadio


class WideSweep(ReplayRadio):
    def sweep(self):
        return {(tx, rx): float(tx + rx) for tx in range(130) for rx in range(130)}


class HungProbe(ReplayRadio):
    def probe(self, pairs):
        print("probing", flush=True)
        threading.Event().wait()
