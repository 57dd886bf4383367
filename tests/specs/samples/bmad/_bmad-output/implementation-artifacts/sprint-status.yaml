development_status:
  epic-1: in-progress
  1-1-shelves: done
  1-2-lend: ready-for-dev
  1-3-return: ready-for-dev
  1-4-fines: backlog
  epic-1-retrospective: optional
