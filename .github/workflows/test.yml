name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      # Fixtures and snapshots are compared byte for byte.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: rustup update stable --no-self-update
      - run: cargo +stable test --workspace --locked --no-fail-fast
      - run: cargo +stable run --locked -- doctor
        if: ${{ !cancelled() }}

  other-targets:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable --no-self-update
      - run: scripts/other-targets
        env:
          CROSS_RUSTUP: 1

  # The DLLs are built as the release builds them, with MinGW on Linux.
  dlls:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - run: scripts/need-debs gcc-mingw-w64-i686-win32 gcc-mingw-w64-x86-64-win32
      - run: rustup toolchain install stable --no-self-update --target i686-pc-windows-gnu,x86_64-pc-windows-gnu
      - run: cargo +stable build --locked --release -p cpuscope-c --target i686-pc-windows-gnu --target x86_64-pc-windows-gnu
      - uses: actions/upload-artifact@v4
        with:
          name: dlls
          path: target/*/release/cpuscope_c.dll
          if-no-files-found: error

  pascal:
    needs: dlls
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: win32, compiler: ppc386, triple: i686-pc-windows-gnu }
          - { os: win64, compiler: ppcrossx64, triple: x86_64-pc-windows-gnu }
    runs-on: windows-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: dlls
          path: dlls
      - name: Install Free Pascal
        env:
          URL: https://downloads.sourceforge.net/project/freepascal/Win32/3.2.2/fpc-3.2.2.win32.and.win64.exe
          SHA256: 8c255390544b051388b577eb61c6191a04883264afe0e3369b3600a56daf7bde
        run: |
          curl.exe --fail --silent --show-error --location --output fpc-setup.exe $env:URL
          if ((Get-FileHash fpc-setup.exe).Hash -ne $env:SHA256) { throw 'the installer has another checksum' }
          Start-Process -Wait .\fpc-setup.exe -ArgumentList '/VERYSILENT', '/SUPPRESSMSGBOXES', '/NORESTART', '/DIR=C:\fpc'
      # Free Pascal's folder stays off the PATH, since it has a `gcc` that cannot compile C.
      - name: Run the unit's tests, and have the example measure a busy process
        shell: bash
        run: |
          mkdir out
          cp dlls/${{ matrix.triple }}/release/cpuscope_c.dll out
          for program in tests/TestCpuUsage examples/CpuGraph; do
            /c/fpc/bin/i386-win32/${{ matrix.compiler }} -T${{ matrix.os }} -Cr -FUout -FEout \
              -Fubindings/pascal -Fubindings/pascal/tests bindings/pascal/$program.dpr
          done
          gcc crates/cpuscope-c/tests/with_spinner.c -o out/with-spinner.exe
          cd out
          ./TestCpuUsage.exe
          ./with-spinner.exe CpuGraph.exe PID 4 | tee graph.txt
          grep -Eq '[1-9][0-9]*\.[0-9]% \|#' graph.txt
