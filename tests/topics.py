"""Passages on unrelated subjects, and an embedder whose answers can be worked out by hand."""

BREAD = (
    "Good bread needs only flour, water, salt and yeast. Mix the flour and the water and let the "
    "dough rest for an hour. Knead the dough until it is smooth and springs back. The yeast makes "
    "the dough rise in a warm kitchen. Shape the loaf and dust it with a little flour. Bake the "
    "bread in a very hot oven until the crust is brown. Let the loaf cool before you slice the "
    "bread for breakfast. "
)
PLANETS = (
    "Jupiter is the largest planet that orbits the sun. Astronomers have counted dozens of moons "
    "in orbit around the planet. Saturn lies farther from the sun and has bright rings. A small "
    "telescope shows both planets and their larger moons. Spacecraft have flown past the outer "
    "planets of the solar system. The gravity of Jupiter bends the orbits of comets and asteroids. "
    "Beyond Neptune the sun is only a bright star in the sky. "
)
COURTS = (
    "The judge opened the trial by reading the charges to the jury. The defendant's lawyer asked "
    "the court to exclude some evidence. A witness for the prosecution testified under oath about "
    "the crime. The jury heard the closing arguments of both lawyers. After two days the jury "
    "found the defendant guilty. The judge passed a sentence of five years in prison. The lawyer "
    "will appeal the verdict to a higher court. "
)
WORDS = ("apple", "river", "engine", "苹果", "河流")


def by_keywords(texts):
    """One axis for each of `WORDS`. Text with none of them has the zero vector."""
    return [[text.lower().count(word) for word in WORDS] for text in texts]


def about(word, sentences=6, end=". "):
    return "".join(f"Line {number} tells of the {word} again{end}" for number in range(sentences))
