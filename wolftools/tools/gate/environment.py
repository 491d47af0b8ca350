"""The variables that a confined or unasked command gets. Any other may hold a secret."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase

from wolftools.base.text import lazy_regex
from wolftools.workspace.paths import Workspace

_HARMLESS = lazy_regex(
    r"""HOME|PWD|SHLVL|USER|LOGNAME|SHELL|PATH|TMPDIR|TERM|COLORTERM|NO_COLOR|COLUMNS|LINES|CI|EDITOR|VISUAL
      | LANG|LANGUAGE|LC_(?:ALL|CTYPE|COLLATE|MESSAGES|MONETARY|NUMERIC|TIME|PAPER|MEASUREMENT)|TZ|TZDIR|LOCALE_ARCHIVE
      | XDG_(?:CACHE|CONFIG|DATA|STATE)_HOME|XDG_(?:DATA|CONFIG)_DIRS|XDG_RUNTIME_DIR|MANPATH
      | GIT_(?:AUTHOR|COMMITTER)_(?:NAME|EMAIL)|EMAIL
      | PYTHON(?:PATH|HOME|UTF8|UNBUFFERED|DONTWRITEBYTECODE|IOENCODING|HASHSEED|USERBASE)|VIRTUAL_ENV
      | PYENV_(?:ROOT|VERSION)|CONDA_(?:PREFIX|DEFAULT_ENV|EXE)|MAMBA_ROOT_PREFIX|PRE_COMMIT_HOME
      | UV_(?:CACHE_DIR|PYTHON|PYTHON_INSTALL_DIR|PROJECT_ENVIRONMENT|LINK_MODE)|(?:PIP|UV)_(?:EXTRA_)?INDEX_URL
      | NODE_(?:ENV|PATH|OPTIONS)|NVM_(?:DIR|BIN)|VOLTA_HOME|PNPM_HOME|BUN_INSTALL|FNM_DIR|DENO_DIR
      | CARGO_(?:HOME|TARGET_DIR)|RUSTUP_(?:HOME|TOOLCHAIN)|RUSTFLAGS|RUST_BACKTRACE
      | GO(?:PATH|ROOT|BIN|CACHE|MODCACHE|FLAGS|TOOLCHAIN)|CGO_ENABLED
      | JAVA_HOME|MAVEN_HOME|GRADLE_USER_HOME|SDKMAN_DIR|ANDROID_(?:HOME|SDK_ROOT)|DOTNET_ROOT
      | GEM_(?:HOME|PATH)|RBENV_(?:ROOT|VERSION)|PERL5LIB|ASDF_(?:DATA_)?DIR|MISE_DATA_DIR
      | CC|CXX|AR|LD|(?:C|CXX|CPP|LD|MAKE)FLAGS|CPATH|(?:LD_|DYLD_)?LIBRARY_PATH|PKG_CONFIG_PATH|CMAKE_PREFIX_PATH
      | SDKROOT|DEVELOPER_DIR|HOMEBREW_PREFIX|NIX_(?:PATH|CC|CFLAGS_COMPILE|LDFLAGS|SSL_CERT_FILE)
      | SSL_CERT_(?:FILE|DIR)|(?:REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS|GIT_SSL_CAINFO|PIP_CERT
      | (?i:(?:https?|all|no)_proxy)""",
    re.VERBOSE,
)
_LOGIN = lazy_regex(r"(?:^|(?<=://))[^/\s]*@")


def harmless_variables(workspace: Workspace, environment: Mapping[str, str]) -> dict[str, str]:
    added, kept = workspace.config.confinement.variables, {}
    for name, value in environment.items():
        if any(fnmatchcase(name, pattern) for pattern in added):
            kept[name] = value
        elif _HARMLESS.fullmatch(name):
            is_address = name.upper().endswith(("_PROXY", "_URL"))
            kept[name] = _LOGIN.sub("", value) if is_address else value
    return kept
