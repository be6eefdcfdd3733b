import asyncio
from dataclasses import replace
from unittest.mock import Mock

from beamvis import sample
from beamvis.bundle.archive import Bundle
from beamvis_edge.daemon import daemon as module
from beamvis_edge.daemon.settings import DaemonSettings
from outside import until


def test_a_bundle_is_picked_up_when_a_configmap_replaces_it_and_a_broken_one_is_not(
    tmp_path, monkeypatch, caplog
):
    """Kubernetes writes a new folder, and turns a symbolic link to it."""
    monkeypatch.setattr(module, "BUNDLE_INTERVAL_S", 0.01)
    monkeypatch.setattr(module, "file_state", file_state := Mock(wraps=module.file_state))
    bundle = Bundle.load(sample.BUNDLE)
    other = replace(bundle, manifest=bundle.manifest.model_copy(update={"identity": "1" * 64}))

    def publish(name, write):
        (tmp_path / name).mkdir()
        write(tmp_path / name / "site.beamvis")
        (tmp_path / "next").symlink_to(name)
        (tmp_path / "next").replace(tmp_path / "..data")

    publish("first", bundle.save)
    (path := tmp_path / "site.beamvis").symlink_to("..data/site.beamvis")
    daemon = module.Daemon(
        DaemonSettings.model_validate({"listen": "127.0.0.1:0", "links": {"lab": {"bundle": path}}})
    )

    async def main():
        async with daemon.running():
            publish("broken", lambda path: path.write_bytes(b"cut short"))
            await asyncio.to_thread(until, lambda: "keeps its old bundle" in caplog.text)
            # The watcher looks at the broken file several more times, and must not read it again.
            looks_so_far = file_state.call_count
            await asyncio.to_thread(until, lambda: file_state.call_count > looks_so_far + 5)
            assert daemon.links["lab"].model.identity == bundle.identity
            publish("second", other.save)
            await asyncio.to_thread(until, lambda: daemon.links["lab"].model.identity == other.identity)

    asyncio.run(main())
    assert caplog.text.count("keeps its old bundle") == 1
