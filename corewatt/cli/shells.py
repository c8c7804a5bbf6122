"""click's completion for bash, zsh and fish, made to cope with `:` and `=` within a word."""

import re
from contextlib import suppress

from click import shell_completion
from click.shell_completion import CompletionItem

#: bash ends a word at these, and passes them on as a word of their own.
_BREAKS = re.compile("[:=]+")


class _WholeWords(shell_completion.ShellComplete):
    """Each offer replaces the whole of the word that is being typed."""

    def complete(self) -> str:
        # A traceback would land in the middle of the line that is being typed.
        with suppress(Exception, KeyboardInterrupt):
            return super().complete()
        return ""

    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem]:
        if _is_input_of_analysis(args, incomplete):
            return [CompletionItem(incomplete, type="file")]
        offers = super().get_completions(args, incomplete)
        if joined_option := re.match("--[^=]+=", incomplete):
            for offer in offers:
                offer.value = joined_option[0] + offer.value
        return offers


class _Zsh(_WholeWords, shell_completion.ZshComplete):
    pass


class _Fish(_WholeWords, shell_completion.FishComplete):
    pass


class _Bash(_WholeWords, shell_completion.BashComplete):
    """bash passes `simulate:m1` as three words, and replaces only what follows the colon."""

    _kept_length = 0

    def get_completion_args(self) -> tuple[list[str], str]:
        args, last_piece = super().get_completion_args()
        words: list[str] = []
        follows_break = False
        for piece in [*args, last_piece]:
            is_break = bool(_BREAKS.fullmatch(piece))
            if words and piece and (is_break or follows_break):
                words[-1] += piece
            else:
                words.append(piece)
            follows_break = is_break
        self._kept_length = len(words[-1]) - (0 if follows_break else len(last_piece))
        return words[:-1], words[-1]

    def format_completion(self, item: CompletionItem) -> str:
        return super().format_completion(CompletionItem(item.value[self._kept_length :], item.type))


def _is_input_of_analysis(args: list[str], incomplete: str) -> bool:
    """Whether it is a file for certain. click would first load the analysis, and pandas, for its options."""
    if len(args) < 2 or args[0] != "analyze":
        return False
    return not args[-1].startswith("-") and not incomplete.startswith("-")


def register() -> None:
    """Replace click's own. That holds for the whole process, so it is done only when a shell asks."""
    for shell in (_Bash, _Zsh, _Fish):
        shell_completion.add_completion_class(shell)
