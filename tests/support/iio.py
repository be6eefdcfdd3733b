"""Stands in for libiio's binding, 0.x, so that the real pyadi-iio drives the benches of `phaser_bench`.

It comes first on the tests' path, so no test can reach a real kit.
"""

from types import SimpleNamespace

version = (0, 25, "stand-in")

CONTEXTS = {}
"""By address: a function that gives its devices. A test adds its own."""


class Context:
    def __init__(self, uri):
        self.devices = CONTEXTS[uri]()

    def find_device(self, name):
        return next((device for device in self.devices if device.name == name), None)


class Attribute:
    def __init__(self, device, key):
        self._device, self._key = device, key

    @property
    def value(self):
        return self._device.values[self._key]

    @value.setter
    def value(self, text):
        self._device.on_write(self._key, text)
        self._device.values[self._key] = text


class Attributes:
    """Any may be written, since pyadi-iio knows their names. Only one that has a value may be read."""

    def __init__(self, device, *place):
        self._device, self._place = device, place

    def __contains__(self, name):
        return (*self._place, name) in self._device.values

    def __getitem__(self, name):
        return Attribute(self._device, (*self._place, name))


class Channel:
    data_format = SimpleNamespace(is_signed=True, length=16, is_be=False)

    def __init__(self, device, name, output):
        self.id, self.output, self.enabled = name, output, False
        self.attrs = Attributes(device, name, output)

    def read(self, buffer):
        return bytearray(buffer.samples[self.id].astype("<i2").tobytes())


class Device:
    """`values` has the keys (attribute,) for the device's own, and (channel, is_output, attribute)."""

    def __init__(self, name, on_write, inputs=(), outputs=(), label=None, capture=None):
        self.name, self.label, self.on_write, self.capture = name, label, on_write, capture
        self.values = {}
        self.attrs, self.debug_attrs = Attributes(self), Attributes(self, "debug")
        self.channels = [Channel(self, one, False) for one in inputs]
        self.channels += [Channel(self, one, True) for one in outputs]
        self.kernel_buffers = 4

    def find_channel(self, name, is_output=False):
        return next((one for one in self.channels if (one.id, one.output) == (name, is_output)), None)

    def reg_write(self, register, value):
        self.on_write(("register", register), str(value))

    def set_kernel_buffers_count(self, count):
        self.kernel_buffers = count


class Buffer:
    """The kernel fills each of its buffers as soon as that is free, so a refill gives old samples."""

    def __init__(self, device, samples_count, cyclic):
        self._capture = lambda: device.capture(samples_count)
        self._filled = [self._capture() for _ in range(device.kernel_buffers)]

    def refill(self):
        self._filled.append(self._capture())
        self.samples = self._filled.pop(0)
