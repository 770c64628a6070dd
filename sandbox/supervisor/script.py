r"""The lines that drive bash.

Bash reads them from a FIFO, one line a command, so there is no loop for `break` to leave. Between
commands its standard descriptors are closed: tracing and traps then print nowhere, and bash keeps
no saved copies for a command to trip over. Three idioms recur:

- `\builtin x` escapes aliases and functions named x.
- `<&$((v=..., 0))` redirects nothing. It assigns a variable unseen by `set -x` and by traps.
- `x && __lr_ok(){ :;}` keeps `set -e` and an ERR trap from reacting to x a second time.
"""

from __future__ import annotations

CONTROL_MOUNT = "/run/lockedroom"
CONTROL = CONTROL_MOUNT + "/shell"

# Prints, between NULs, code that brings back the directory, exported variables, functions and
# `shopt` settings. A function may have been defined while extglob was on.
_DUMP = r"""\builtin printf "\0cd -- %q; shopt -s extglob\n" "${PWD-}"; \builtin export -p
\builtin declare -f; \builtin printf "shopt -u extglob; shopt -s %s\0" "${BASHOPTS//:/ }" """

_ON_EXIT = r'\builtin eval "$__lr_dump" >"$__lr/done"'

# `set` options and traps last for one command. An unusable shell prints no state.
_TIDY = rf"""\builtin trap - DEBUG ERR RETURN {" ".join(map(str, range(1, 32)))}
\builtin set +aefkmtuvxCEPT -B +o pipefail +o posix
\builtin trap "$__lr_exit" EXIT
\builtin unalias -- "{{" "}}" __lr_ok
\builtin unset -f __lr_ok
\builtin enable builtin echo eval read && \builtin unset -v __lr_cmd && ((LINENO=1)) &&
{{ {_DUMP}; }}"""

PREAMBLE = (
    f"readonly __lr={CONTROL} __lr_dump='{_DUMP}' __lr_exit='{_ON_EXIT}' __lr_tidy='{_TIDY}'"
    "; exec <&- >&- 2>&-\n"
).encode()

# Tells bash to run the pending line. Bash reads the blank line only after it has finished the
# previous one. A bash that is being killed may still read one byte, hence the space.
LINE_END = b" \n\n"

# For a shell that ran the command and could not report: its exit status is then the report.
EXIT_WITH_STATUS = b'\\builtin exit "$__lr_rc"; /bin/sh -c "exit $__lr_rc"\n'


def line_start(token: str, last_status: int) -> bytes:
    """Run the file `cmd`, then write `token`, the status and the state to the FIFO `done`.

    Bash reads a FIFO a byte at a time, so this is sent ahead, while it is idle. The escaped
    newline lets it parse the line ahead too.
    """
    # `read` meets the end of the file, and so leaves 1.
    set_last_status = {0: "((1));", 1: ""}.get(last_status, rf"(\builtin exit {last_status});")
    return (
        # Not $(<cmd), which strips final newlines and leaks memory in bash 5.2.
        rf'\builtin read -rN9999999 __lr_cmd <"$__lr/cmd";{set_last_status}'
        r'{ \builtin eval -- "$__lr_cmd" <&$((LINENO=1,0))'
        r'&&__lr_ok(){ :;};} </dev/null >"$__lr/out" 2>"$__lr/err";'
        rf'{{ \builtin echo "{token}$__lr_rc";\builtin eval "$__lr_tidy";}}'
        r' <&$((__lr_rc=$?,0)) >"$__lr/done"'
        " \\\n"
    ).encode()
