FROM node:22.12-alpine AS packages
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --omit=dev

FROM node:22.12-alpine
WORKDIR /app
COPY --from=packages /app ./
COPY src src
USER node
ENTRYPOINT ["node", "src/server.js"]
