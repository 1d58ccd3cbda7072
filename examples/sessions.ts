import { BIGINT, DOUBLE, named, TABLE, TIMESTAMP, type Timestamp, tableInOut, VARCHAR } from 'vgi-worker';

interface Session {
  user_id: string;
  started: Timestamp;
  ended: Timestamp;
  events: number;
}

export const sessions = tableInOut({
  description:
    "Groups each user's events into sessions, which end after a gap. Each user's events must be in time order",
  examples: ['FROM sessions((FROM clicks ORDER BY seen_at), gap_minutes := 15)'],
  args: { events: TABLE({ user_id: VARCHAR, seen_at: TIMESTAMP }), gap_minutes: named(DOUBLE, 30) },
  columns: { user_id: VARCHAR, started: TIMESTAMP, ended: TIMESTAMP, events: BIGINT },
  initialState: () => new Map<string, Session>(),
  *process(batch, { args, state: open }) {
    for (const { user_id, seen_at } of batch) {
      if (user_id === null || seen_at === null) continue;
      const session = open.get(user_id);
      const gapMinutes = session ? Number(seen_at.ticks - session.ended.ticks) / 60e6 : Infinity;
      if (gapMinutes < 0)
        throw new Error(`the events of ${user_id} go back in time at ${seen_at}: add ORDER BY seen_at`);
      if (session && gapMinutes <= args.gap_minutes) {
        session.ended = seen_at;
        session.events++;
      } else {
        if (session) yield session;
        open.set(user_id, { user_id, started: seen_at, ended: seen_at, events: 1 });
      }
    }
  },
  finalize: ({ state: open }) => open.values(),
});
