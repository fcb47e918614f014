"""Text that a notebook shows as a picture or as a page."""

import html

#: In pixels. A replay fills the frame that it is given.
FRAME_HEIGHT = 760


class Svg(str):
    """A picture."""

    __slots__ = ()

    def _repr_svg_(self) -> str:
        return str(self)

    def __repr__(self) -> str:
        return f"<SVG of {len(self)} characters>"


class Page(str):
    """A whole HTML page."""

    __slots__ = ()

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        style = f"width: 100%; height: {FRAME_HEIGHT}px; border: 0"
        return f'<div><iframe srcdoc="{html.escape(self)}" style="{style}"></iframe></div>'

    def __repr__(self) -> str:
        return f"<HTML page of {len(self)} characters>"
