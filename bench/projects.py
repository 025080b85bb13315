"""Small projects for real build tools. Each function fills a directory that exists."""

import subprocess
from pathlib import Path

HEADERS = "fcntl limits locale netdb poll pthread signal stddef syslog termios time wchar".split()
FUNCTIONS = "dup2 getcwd memmove mkdir realpath select setenv socket strdup strtol".split()


def c_source(number: int) -> str:
    functions = (
        f"double f{number}_{n}(double *a, int n) {{ double s = 0;"
        f" for (int i = 0; i < n; i++) s += a[i] * {n + 1} + a[i / 2]; return s; }}\n"
        for n in range(12)
    )
    return "#include <stdio.h>\n" + "".join(functions)


def write_make_project(folder: Path, files: int) -> None:
    """C files for a recursive `make`."""
    sources = folder / "src"
    sources.mkdir()
    for number in range(files):
        (sources / f"f{number}.c").write_text(c_source(number))
    (sources / "Makefile").write_text("CFLAGS = -O2\nall: $(patsubst %.c,%.o,$(wildcard *.c))\n")
    (folder / "Makefile").write_text("all:\n\t$(MAKE) -C src\n")


def write_configure_project(folder: Path, checks: int) -> None:
    """A package with a `configure` script, which checks up to that many headers and functions."""
    headers = " ".join(f"{header}.h" for header in HEADERS[:checks])
    (folder / "configure.ac").write_text(
        "AC_INIT([sums], [1.0])\n"
        "AM_INIT_AUTOMAKE([foreign])\n"
        "AC_CONFIG_HEADERS([config.h])\n"
        "AC_PROG_CC\n"
        f"AC_CHECK_HEADERS([{headers}])\n"
        f"AC_CHECK_FUNCS([{' '.join(FUNCTIONS[:checks])}])\n"
        "AC_CONFIG_FILES([Makefile])\n"
        "AC_OUTPUT\n"
    )
    (folder / "Makefile.am").write_text("bin_PROGRAMS = sums\nsums_SOURCES = main.c sums.c\n")
    (folder / "main.c").write_text("int main(void) { return 0; }\n")
    (folder / "sums.c").write_text(c_source(0))
    subprocess.run(["autoreconf", "--install"], cwd=folder, check=True, capture_output=True)


def write_cargo_project(folder: Path, functions: int) -> None:
    """A crate with a build script and no dependencies, so that it needs no network."""
    (folder / "Cargo.toml").write_text('[package]\nname = "sums"\nedition = "2021"\n')
    (folder / "build.rs").write_text("fn main() {}\n")
    source = ""
    for n in range(functions):
        source += f"fn f{n}() -> usize {{ std::env::args().map(|word| word.len() * {n}).sum() }}\n"
    calls = " + ".join(f"f{n}()" for n in range(functions))
    (folder / "src").mkdir()
    (folder / "src/main.rs").write_text(f'{source}fn main() {{ println!("{{}}", {calls}); }}\n')
