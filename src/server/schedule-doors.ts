import { ScheduleService } from "../gen/hopmq/v1/schedule_pb.js";
import { demand } from "../model/errors.js";
import { parseName } from "../model/names.js";
import type { Door } from "../transport/network.js";
import type { AdminDoor } from "./admin-door.js";

export function scheduleDoors(door: AdminDoor): Door[] {
  const { method } = ScheduleService;
  return [
    door(method.addSchedule, async ({ schedules, context }, { schedule }) => {
      demand(schedule !== undefined, "a request lacks its schedule");
      const added = schedules.add(schedule);
      await context.committer.committed();
      return added;
    }),
    door(method.removeSchedule, async ({ schedules, context }, { name }) => {
      schedules.remove(parseName(name, "schedule"));
      await context.committer.committed();
      return {};
    }),
    door(method.listSchedules, ({ schedules }) => ({ schedules: schedules.list() })),
  ];
}
