"""The languages that Seamline can name. A new one is a row here."""

from typing import NamedTuple


class Row(NamedTuple):
    """Each field is lower-case words, with spaces between them."""

    extensions: str
    file_names: str = ""
    interpreters: str = ""
    aliases: str = ""  # besides the extensions, which also serve


CODE = {
    "python": Row("py pyi pyw", "sconstruct sconscript wscript", "python pypy uv", "python3"),
    "javascript": Row("js mjs cjs jsx", "jakefile", "node nodejs bun qjs", "node"),
    "typescript": Row("ts mts cts", "", "deno ts-node tsx"),
    "tsx": Row("tsx"),
    "java": Row("java", "", "java"),
    "go": Row("go", aliases="golang"),
    "rust": Row("rs", "", "rust-script"),
    "ruby": Row(
        "rb rake gemspec ru podspec jbuilder builder thor",
        "rakefile gemfile guardfile podfile vagrantfile brewfile fastfile capfile",
        "ruby jruby",
    ),
    "php": Row("php phtml php3 php4 php5", "", "php"),
    "kotlin": Row("kt kts", "", "kotlin"),
    "swift": Row("swift", "", "swift"),
    "scala": Row("scala sc sbt", "", "scala scala-cli"),
    "lua": Row("lua rockspec", "", "lua luajit"),
    "shell": Row(
        "sh bash zsh ksh ebuild",
        ".bashrc .bash_profile .bash_aliases .profile .zshrc .zshenv .zprofile pkgbuild",
        "sh bash zsh ksh dash ash mksh",
    ),
    "c": Row("c h"),
    "cpp": Row("cpp cc cxx c++ hpp hh hxx h++ ipp inl tpp tcc ixx cppm cu cuh ino"),
    "csharp": Row("cs csx", aliases="c# c_sharp c-sharp"),
    "objc": Row("m mm", aliases="objective-c objectivec objective-c++ objcpp objc++"),
    "sql": Row("sql ddl psql pgsql"),
    "ada": Row("adb ads"),
    "assembly": Row("s asm nasm"),
    "autoconf": Row("ac m4"),
    "awk": Row("awk", "", "awk gawk mawk"),
    "batch": Row("bat cmd"),
    "clojure": Row("clj cljs cljc edn", "", "bb"),
    "cmake": Row("cmake", "cmakelists.txt"),
    "cobol": Row("cob cbl"),
    "coffeescript": Row("coffee"),
    "crystal": Row("cr", "", "crystal"),
    "cython": Row("pyx pxd pxi"),
    "d": Row("d"),
    "dart": Row("dart", "", "dart"),
    "diff": Row("diff patch"),
    "dockerfile": Row("dockerfile", "dockerfile containerfile", aliases="docker"),
    "elixir": Row("ex exs", "", "elixir"),
    "elm": Row("elm"),
    "erlang": Row("erl hrl", "", "escript"),
    "fish": Row("fish", "", "fish"),
    "fortran": Row("f for f77 f90 f95 f03 f08"),
    "fsharp": Row("fs fsi fsx", aliases="f#"),
    "graphql": Row("graphql gql"),
    "groovy": Row("groovy gradle", "jenkinsfile", "groovy"),
    "haskell": Row("hs lhs hsc", "", "runhaskell runghc stack"),
    "hcl": Row("hcl tf tfvars", aliases="terraform"),
    "ini": Row("ini cfg properties", ".editorconfig .gitconfig .gitmodules"),
    "julia": Row("jl", "", "julia"),
    "less": Row("less"),
    "lisp": Row("lisp lsp el scm ss rkt", "", "sbcl guile racket", "scheme elisp"),
    "make": Row("mk mak am", "makefile gnumakefile kbuild", "make", "makefile"),
    "matlab": Row("", "", "octave", "octave"),
    "meson": Row("", "meson.build meson_options.txt"),
    "nim": Row("nim nims"),
    "nix": Row("nix"),
    "ocaml": Row("ml mli", "", "ocaml"),
    "pascal": Row("pas dpr"),
    "perl": Row("pl pm", "", "perl"),
    "powershell": Row("ps1 psm1 psd1", "", "pwsh"),
    "protobuf": Row("proto"),
    "r": Row("r", "", "rscript"),
    "scss": Row("scss sass"),
    "shader": Row("glsl vert frag hlsl wgsl metal"),
    "solidity": Row("sol"),
    "starlark": Row("bzl bazel star", aliases="bazel"),
    "svelte": Row("svelte"),
    "tcl": Row("tcl tk", "", "tclsh wish expect"),
    "thrift": Row("thrift"),
    "verilog": Row("v sv svh"),
    "vhdl": Row("vhd vhdl"),
    "vim": Row("vim", ".vimrc"),
    "visualbasic": Row("vb vbs bas"),
    "vue": Row("vue"),
    "yacc": Row("y yy l ll"),
    "zig": Row("zig"),
    "code": Row(""),
}
MARKUP = {
    "markdown": Row("md markdown mdx mdown mkd qmd rmd"),
    "rst": Row("rst rest", aliases="restructuredtext"),
    "json": Row(
        "json jsonc json5 jsonl ndjson geojson ipynb webmanifest",
        "composer.lock pipfile.lock flake.lock .babelrc",
    ),
    "yaml": Row("yaml yml cff", ".clang-format .clang-tidy"),
    "toml": Row("toml", "pipfile cargo.lock poetry.lock uv.lock"),
    "html": Row("html htm xhtml"),
    "xml": Row(
        "xml xsd xsl xslt svg plist xaml wsdl rss atom resx nuspec csproj vbproj fsproj vcxproj "
        "props targets xib storyboard"
    ),
    "css": Row("css"),
    "csv": Row("csv tsv"),
}
PROSE = {
    "text": Row(
        "txt text log adoc asciidoc org tex pod rdoc textile",
        "readme license licence copying notice authors contributors changelog changes news thanks",
        aliases="plain plaintext prose",
    ),
}
