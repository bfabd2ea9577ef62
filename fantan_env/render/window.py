"""A window that shows pictures. pygame has one, which every environment in a process shares."""

import os
from unittest import mock

from PIL import Image

from ..errors import FanTanError

with mock.patch.dict(os.environ, PYGAME_HIDE_SUPPORT_PROMPT="1"):
    import pygame

_UNWATCHED_DRIVERS = ("dummy", "offscreen")
_clock = pygame.time.Clock()


def show(picture: Image.Image, frames_per_second: int) -> bool:
    """Show a picture when its time comes. Returns False if the person has closed the window."""
    screen = _screen(picture.size)
    if any(event.type == pygame.QUIT for event in pygame.event.get()):
        close()
        return False
    if pygame.display.get_driver() not in _UNWATCHED_DRIVERS:
        _clock.tick(frames_per_second)
    screen.blit(pygame.image.frombytes(picture.tobytes(), picture.size, "RGB"), (0, 0))
    pygame.display.flip()
    return True


def close() -> None:
    pygame.display.quit()


def _screen(size: tuple[int, int]) -> pygame.Surface:
    try:
        # SDL would turn SIGTERM into a request to close the window, and the program would go on.
        with mock.patch.dict(os.environ, SDL_NO_SIGNAL_HANDLERS="1"):
            pygame.display.init()
        screen = pygame.display.get_surface()
        if screen is None or screen.get_size() != size:
            screen = pygame.display.set_mode(size)
            pygame.display.set_caption("Fan Tan")
    except pygame.error as error:
        raise FanTanError(
            f"cannot open a window ({error}); render_mode='rgb_array' and 'ansi' need none"
        ) from None
    return screen
