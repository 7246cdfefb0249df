// A picture of where in an output the errors lie. A finding records the smallest box round them,
// the worst one, and how many elements the output has, but not its shape.

const MOST_SHAPES_TRIED = 1e6;
const product = (numbers) => numbers.reduce((total, number) => total * number, 1);

// The only shape of `total` elements that is at least `least`, if there is just one. With `sizes`,
// only those are tried.
function onlyShape(total, least, sizes) {
  const found = [];
  let tries = 0;
  const extend = (shape, rest) => {
    const axis = shape.length;
    if (axis === least.length - 1) {
      if (rest >= least[axis] && (!sizes || sizes.has(rest))) found.push([...shape, rest]);
      return;
    }
    const most = rest / product(least.slice(axis + 1));
    for (let size = least[axis]; size <= most && found.length < 2; ++size) {
      if (++tries > MOST_SHAPES_TRIED) return;
      if (rest % size === 0 && (!sizes || sizes.has(size))) extend([...shape, size], rest / size);
    }
  };
  extend([], total);
  return found.length === 1 && tries <= MOST_SHAPES_TRIED ? found[0] : null;
}

// `shape` is null if it cannot be told. `certain` says that no other shape could hold the box.
function outputShape(mismatch, inputs) {
  const least = mismatch.box_last.map((last) => last + 1);
  const forced = onlyShape(mismatch.total_elements, least);
  if (forced) return { shape: forced, certain: true };
  const fits = (shape) =>
    shape.length === least.length &&
    product(shape) === mismatch.total_elements &&
    shape.every((size, axis) => size >= least[axis]);
  const shapes = inputs.map((input) => input.shape);
  const alike = shapes.filter(fits);
  if (new Set(alike.map(String)).size === 1) return { shape: alike[0], certain: false };
  const sizes = new Set(shapes.flat());
  return { shape: onlyShape(mismatch.total_elements, least, sizes), certain: false };
}

// `axes` are the one or two that are drawn, each {first, last, worst, size}.
function errorPlane(axes) {
  const [rows, columns] =
    axes.length === 2 ? axes : [{ first: 0, last: 0, worst: 0, size: 1 }, axes[0]];
  const box = {
    left: columns.first / columns.size,
    width: (columns.last - columns.first + 1) / columns.size,
    top: rows.first / rows.size,
    height: (rows.last - rows.first + 1) / rows.size,
  };
  const worst = { left: (columns.worst + 0.5) / columns.size, top: (rows.worst + 0.5) / rows.size };
  const ends = ({ size, open }) => [
    h("span", 0),
    size > 1 && h("span", open ? "…" : whole(size - 1)),
  ];
  return h(
    ".plane",
    { class: rows.size === 1 && "flat", "aria-hidden": "true" },
    h(".across", ends(columns)),
    h(".down", axes.length === 2 && ends(rows)),
    h(
      ".area",
      { class: columns.open && "open" },
      h(".box", { vars: box }),
      h(".worst", { vars: worst }),
    ),
  );
}

function errorMap(mismatch, inputs) {
  const { index, box_first: first, box_last: last } = mismatch;
  const rank = index.length;
  const boxed = (at, axis) => first[axis] >= 0 && first[axis] <= at && at <= last[axis];
  if (!rank || first.length !== rank || last.length !== rank || !index.every(boxed)) return null;
  const { shape, certain } = outputShape(mismatch, inputs);
  const axes = index.map((worst, axis) => ({
    first: first[axis],
    last: last[axis],
    worst,
    size: shape ? shape[axis] : (last[axis] + 1) * 1.25,
    open: !shape,
  }));
  const span = (axis) =>
    axis.first === axis.last ? `${axis.first}` : `${axis.first}..${axis.last}`;
  const inBox = product(axes.map((axis) => axis.last - axis.first + 1));
  const outer = (axis, number) => h(".outer", h("span", `Axis ${number}`), errorPlane([axis]));
  let frame = "The tensor's shape is not recorded, so its far edges are left open.";
  if (shape)
    frame = `The tensor is [${shape.join(", ")}]${certain ? "" : ", going by the inputs' sizes"}.`;
  return h(
    "figure.error-map",
    axes.slice(0, -2).map(outer),
    rank > 2 && h(".muted", `Axes ${rank - 2} (down) and ${rank - 1} (across)`),
    errorPlane(axes.slice(-2)),
    h(
      ".legend",
      h(
        "span",
        h("span.swatch.box"),
        `[${axes.map(span).join(", ")}], ${percent(mismatch.wrong_elements, inBox)} of it wrong`,
      ),
      h("span", h("span.swatch.worst"), `worst, [${index.join(", ")}]`),
    ),
    h("figcaption", frame),
  );
}
