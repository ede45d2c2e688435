import { useEffect, useRef, useState } from "preact/hooks";
import uPlot from "uplot";
import { clock, day, minute } from "../format";

export interface Series {
  name: string;
  /** A custom property of the style sheet. */
  colour: string;
  values: (number | null)[];
}

interface Props {
  label: string;
  kind: "bars" | "lines";
  /** When each step starts, in milliseconds. */
  starts: number[];
  isHourly: boolean;
  series: Series[];
  format: (value: number) => string;
  /** No tick falls between whole numbers. */
  isWhole?: boolean;
}

const HEIGHT = 180;
const WHOLE_STEPS = Array.from({ length: 12 }, (_, power) => [1, 2, 5].map((n) => n * 10 ** power)).flat();
const dark = matchMedia("(prefers-color-scheme: dark)");

/** Steps are plotted by their index, so that a day with a change of clocks is as wide as any other. */
function optionsFor(
  element: HTMLElement,
  { kind, starts, isHourly, series, format, isWhole }: Props,
): uPlot.Options {
  const style = getComputedStyle(element);
  const colour = (name: string) => style.getPropertyValue(name);
  const axis = { stroke: colour("--muted"), font: `11px ${style.fontFamily}`, ticks: { show: false } };
  return {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [10, 12, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    scales: {
      x: { time: false, range: [-0.5, starts.length - 0.5] },
      y: { range: (_plot, _least, most) => [0, most ? most * 1.08 : 1] },
    },
    axes: [
      {
        ...axis,
        size: 26,
        space: 56,
        grid: { show: false },
        incrs: [1, 2, 3, 4, 6, 7, 12],
        values: (_plot, ticks) => ticks.map((i) => (starts[i] ? (isHourly ? clock : day)(starts[i]) : "")),
      },
      {
        ...axis,
        size: (_plot, labels) => 14 + 6.5 * Math.max(4, ...(labels ?? []).map(({ length }) => length)),
        space: 36,
        grid: { stroke: colour("--line"), width: 1 },
        ...(isWhole && { incrs: WHOLE_STEPS }),
        values: (_plot, ticks) => ticks.map(format),
      },
    ],
    series: [
      {},
      ...series.map((each): uPlot.Series => {
        const paint = colour(each.colour);
        return kind === "bars"
          ? {
              fill: paint,
              width: 0,
              points: { show: false },
              paths: uPlot.paths.bars?.({ size: [0.7, 40], radius: 0.15 }),
            }
          : { stroke: paint, width: 2, points: { show: true, size: 4, fill: paint } };
      }),
    ],
  };
}

export function Chart(props: Props) {
  const frame = useRef<HTMLDivElement>(null);
  const [pointed, setPointed] = useState<number>();
  const latest = useRef(props);
  latest.current = props;
  const { label, starts, isHourly, series, format } = props;
  const content = JSON.stringify([starts, series]);

  useEffect(() => {
    const element = frame.current;
    if (!element) return;
    let plot: uPlot | undefined;
    const draw = () => {
      const { starts, series } = latest.current;
      const hooks = { setCursor: [({ cursor }: uPlot) => setPointed(cursor.idx ?? undefined)] };
      plot?.destroy();
      plot = new uPlot(
        { ...optionsFor(element, latest.current), hooks },
        [starts.map((_, i) => i), ...series.map(({ values }) => values)],
        element,
      );
    };
    draw();
    const observer = new ResizeObserver(() => plot?.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    dark.addEventListener("change", draw);
    return () => {
      observer.disconnect();
      dark.removeEventListener("change", draw);
      plot?.destroy();
    };
  }, [content]);

  const pointedAt = starts[pointed ?? -1];
  return (
    <div>
      <div class="chart" ref={frame} role="img" aria-label={label} />
      <div class="legend small">
        {series.map(({ name, colour, values }) => {
          const value = values[pointed ?? -1];
          return (
            <span key={name}>
              <i style={{ background: `var(${colour})` }} />
              {name} <strong>{typeof value === "number" && format(value)}</strong>
            </span>
          );
        })}
        <span class="muted">{pointedAt && (isHourly ? minute : day)(pointedAt)}</span>
      </div>
    </div>
  );
}
