const PATHS = {
  overview: "M4 20v-8M10 20V5M16 20v-6M22 20V9",
  targets: "M2 12h5l3-7 4 14 3-7h5",
  calls: "M4 8h15l-4-4M20 16H5l4 4",
  projects: "M11 13l9-9M17 7l3 3M12 16a4 4 0 1 1-8 0 4 4 0 0 1 8 0z",
  jobs: "M12 3l9 5-9 5-9-5zM3 12.5l9 5 9-5M3 17l9 5 9-5",
  review: "M8 7l-5 5 5 5M16 7l5 5-5 5M13.5 5l-3 14",
  playground: "M4 5h16v11H10l-4 4v-4H4z",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  close: "M6 6l12 12M18 6L6 18",
  plus: "M12 5v14M5 12h14",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
