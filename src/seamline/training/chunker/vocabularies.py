"""Learn what a model from scratch reads: whole words for lines, byte pairs for tokens."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from seamline.lines import split_lines
from seamline.structure.neural.line_features import Vocabulary, spellings, words_of
from seamline.training.chunker.labelled import Labelled

SPECIAL_TOKENS = ["[PAD]", "[CLS]", "[SEP]", "[MASK]"]
WORDS, BYTE_PAIRS = 4096, 8192
_SAMPLE = 4000  # files
_FILES_A_PROJECT = 12  # so that no one project's names fill the vocabulary


def learn_words(files: Sequence[Labelled], size: int) -> Vocabulary:
    """The words that most files of most projects use, then the commonest parts of the others."""
    uses: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for file in files[:: len(files) // _SAMPLE + 1]:
        lines = filter(None, map(str.strip, split_lines(file.text)))
        words = {word for line in lines for part in words_of(line) for word in part}
        for spelling in {spelling for word in words for spelling in spellings(word)}:
            uses[spelling][file.project] += 1

    def spread(spelling: str) -> tuple[int, int, str]:
        counts = uses[spelling]
        return -sum(min(n, _FILES_A_PROJECT) for n in counts.values()), -counts.total(), spelling

    return Vocabulary(sorted(filter(str.isprintable, uses), key=spread)[:size])


def learn_byte_pairs(texts: Sequence[str], size: int) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=SPECIAL_TOKENS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    sample: Iterable[str] = texts[:: len(texts) // _SAMPLE + 1]
    tokenizer.train_from_iterator((t.encode(errors="replace").decode() for t in sample), trainer)
    return tokenizer
