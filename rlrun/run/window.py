"""Showing frames in a window, at the environment's own pace."""

import importlib
import os
from typing import Any

from rlrun.errors import InputError
from rlrun.extras import require_extra
from rlrun.sampling.camera import has_display
from rlrun.types import Array


class WindowClosed(Exception):
    pass


def check_window(user: str, instead: str) -> None:
    if not has_display():
        raise InputError(f"{user} needs a display, and DISPLAY is not set. Use {instead}.")
    require_extra("pygame", user, "video")


class Window:
    """A screen. Closing it, or Escape, makes the next frame raise `WindowClosed`."""

    most_fps = 30.0

    def __init__(self, title: str) -> None:
        # With OpenGL, the window would take away the context in which MuJoCo draws.
        os.environ.setdefault("SDL_FRAMEBUFFER_ACCELERATION", "0")
        self._pygame: Any = importlib.import_module("pygame")
        self._pygame.display.init()
        if self._pygame.display.get_driver() == "offscreen":  # SDL's silent last resort
            raise InputError(f"Cannot open a window on DISPLAY={os.environ.get('DISPLAY')}.")
        self._clock = self._pygame.time.Clock()
        self.title = title

    def show(self, frame: Array, fps: float) -> None:
        pygame, size = self._pygame, frame.shape[1::-1]
        surface = pygame.display.get_surface() or pygame.display.set_mode(size, pygame.RESIZABLE)
        for event in pygame.event.get():
            if event.type == pygame.QUIT or getattr(event, "key", None) == pygame.K_ESCAPE:
                raise WindowClosed
        picture = pygame.image.frombuffer(frame.data, size, "RGB")
        place = picture.get_rect().fit(surface.get_rect())
        surface.fill("black")
        surface.blit(pygame.transform.smoothscale(picture, place.size), place)
        pygame.display.set_caption(self.title)
        pygame.display.flip()
        self._clock.tick(fps)

    def close(self) -> None:
        self._pygame.display.quit()
