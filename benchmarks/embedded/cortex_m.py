"""Building an exported file for a Cortex-M4F, and running its self-test under QEMU."""

import subprocess
from pathlib import Path

TOOLS = "arm-none-eabi-gcc", "qemu-system-arm"
_TARGET = "-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"
_GCC = TOOLS[0], *_TARGET, "-O2", "--specs=nano.specs", "-nostartfiles"


def self_test(source: Path) -> int:
    image, test = source.with_suffix(".elf"), source.with_stem(f"{source.stem}_test")
    start, main = Path(__file__).with_name("start.c"), f"-D{source.stem.upper()}_TEST_MAIN"
    placed = "-Wl,--section-start=.vectors=0,-Ttext=0x100,-Tdata=0x20000000,-e,main"
    subprocess.run([*_GCC, main, placed, start, source, test, "-lm", "-o", image], check=True)
    board = "-M", "mps2-an386", "-nographic", "-nic", "none", "-semihosting", "-kernel", image
    return subprocess.run([TOOLS[1], *board], timeout=60, stdin=subprocess.DEVNULL).returncode


def footprint(source: Path) -> dict[str, int]:
    """Bytes, with the functions that it takes from math.h. `stack` is all its frames together."""
    stem, folder = source.stem, source.parent
    (state := folder / "state.c").write_text(f'#include "{stem}.h"\n{stem}_state state;\n')
    for file in source, state:
        subprocess.run([*_GCC, "-fstack-usage", "-c", file.name], cwd=folder, check=True)
    linked = f"-Wl,-e,{stem}_step", f"{stem}.o", "state.o", "-lm", "-o", "alone.elf"
    subprocess.run([*_GCC, *linked], cwd=folder, check=True)
    sizes = subprocess.check_output(["arm-none-eabi-size", folder / "alone.elf"], text=True)
    text, data, zeroed = map(int, sizes.splitlines()[1].split()[:3])
    frames = (line.split()[-2] for line in source.with_suffix(".su").read_text().splitlines())
    return {"flash": text + data, "static": data + zeroed, "stack": sum(map(int, frames))}
