"""Drawing in shapes: a picture becomes a scene, and a scene becomes SVG or PNG."""
