"""Fits the runner's stand-in for torch to the LLM kernels of one wheel."""

import re
from pathlib import Path

from device_agents.build import elf_sections, macho
from device_agents.build.elf import read_elf
from device_agents.errors import BuildError

TORCH_LIBRARY = re.compile(r"libtorch|libc10|_C\.")
TORCH_SYMBOL = re.compile(r"_?_Z[A-Z]+(2at|3c10|5torch|6caffe2)")
# What torch_stand_in.cpp defines: its macro, the name in C++, and the part of the mangled name that says so.
STOOD_IN_FOR = (
    ("TORCH_LIBRARY_CONSTRUCTOR", "torch::Library::Library", "N5torch7LibraryC1E"),
    ("TORCH_LIBRARY_DEF", "torch::Library::_def", "5torch7Library4_defE"),
    ("TORCH_LIBRARY_IMPL", "torch::Library::_impl", "5torch7Library5_implE"),
    ("TORCH_FUNCTION_DESTRUCTOR", "torch::CppFunction::~CppFunction", "N5torch11CppFunctionD1E"),
    ("TORCH_PARSE_SCHEMA", "torch::jit::parseSchema", "N5torch3jit11parseSchemaE"),
    ("TORCH_INFER_SCHEMA", "c10::make_function_schema", "12infer_schema20make_function_schemaE"),
    ("TORCH_UNDEFINED_TENSOR", "c10::UndefinedTensorImpl::_singleton", "19UndefinedTensorImpl10_singletonE"),
)
REMEDY = (
    "Use --executorch 1.6.0, or update ptebench; or build ExecuTorch with EXECUTORCH_BUILD_KERNELS_LLM=ON, "
    "and a runner against it with `orchestrate runner build --executorch-prefix DIR`."
)


def fit_stand_in(kernels: Path, folder: Path) -> list[str]:
    """Writes `torch_symbols.h` into `folder`, and returns the names of the libraries to stand in for."""
    if elf := read_elf(kernels):
        needed, imports = list(elf.needed), elf_sections.imported_symbols(kernels)
    else:
        needed = macho.needed_libraries(kernels)
        imports = dict.fromkeys(macho.imported_symbols(kernels), False)
    libraries = [name for name in needed if TORCH_LIBRARY.match(name)]
    if libraries:
        folder.mkdir(exist_ok=True)
        from_torch = {name: is_variable for name, is_variable in imports.items() if TORCH_SYMBOL.match(name)}
        (folder / "torch_symbols.h").write_text(_header(from_torch))
    return libraries


def _header(imports: dict[str, bool]) -> str:
    lines = []
    for macro, name, mangled in STOOD_IN_FOR:
        found = [symbol for symbol in imports if mangled in symbol]
        if len(found) != 1:
            raise _differs(f"they import {len(found)} forms of {name}, not one")
        lines.append(f'#define {macro} "{found[0]}"')
        del imports[found[0]]
    # An unforeseen function stops the runner when it is called, but a variable would be misread in silence.
    if variables := [symbol for symbol, is_variable in imports.items() if is_variable]:
        raise _differs(f"they read its variable {variables[0]}")
    others = " ".join(f'EACH({index}, "{symbol}")' for index, symbol in enumerate(sorted(imports)))
    return "\n".join([*lines, f"#define TORCH_OTHER_FUNCTIONS(EACH) {others}", ""])


def _differs(how: str) -> BuildError:
    return BuildError(
        f"this ExecuTorch's LLM kernels use torch in a way that ptebench cannot stand in for: {how}", REMEDY
    )
