"""No modules import each other. The contracts in pyproject.toml put the packages in order."""

from graphlib import TopologicalSorter

import grimp


def test_no_modules_import_each_other_even_for_type_annotations():
    graph = grimp.build_graph("beamvis", "beamvis_convert", "beamvis_edge", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert "beamvis.survey.row" in imports["beamvis.survey.table"]
    TopologicalSorter(imports).prepare()  # It raises CycleError, which names the modules of a cycle.
